"""Papers that the methods paragraphs cite."""

LUETHI = (
    "Lüthi M, Gerig T, Jud C, Vetter T (2018). Gaussian process morphable models. IEEE "
    "Transactions on Pattern Analysis and Machine Intelligence 40:1860–1873."
)
STYNER = (
    "Styner MA, Rajamani KT, Nolte LP, Zsemlye G, Székely G, Taylor CJ, Davies RH (2003). "
    "Evaluation of 3D correspondence methods for model building. Information Processing in "
    "Medical Imaging, 63–75."
)
