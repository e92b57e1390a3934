"""Papers that the methods paragraphs cite."""

SURVEY = (
    "Faigenbaum-Golovin S, Daubechies I. Studying morphological variation: exploring the shape "
    "space in evolutionary anthropology."
)
AUTO3DGM = (
    "Boyer D, Puente J, Gladman J, Glynn C, Mukherjee S, Yapuncich G, Daubechies I (2015). A "
    "new fully automated approach for aligning and comparing shapes. The Anatomical Record "
    "298:249–276."
)
CONTINUOUS_PROCRUSTES = (
    "Al-Aifari R, Daubechies I, Lipman Y (2013). Continuous Procrustes distance between two "
    "surfaces. Communications on Pure and Applied Mathematics 66:934–964."
)
CONFORMAL_ALGORITHMS = (
    "Boyer D, Lipman Y, St. Clair E, Puente J, Patel B, Funkhouser T, Jernvall J, Daubechies I "
    "(2011). Algorithms to automatically quantify the geometric similarity of anatomical surfaces. "
    "Proceedings of the National Academy of Sciences 108:18221–18226."
)
CONFORMAL_WASSERSTEIN = (
    "Lipman Y, Daubechies I (2011). Conformal Wasserstein distances: comparing surfaces in "
    "polynomial time. Advances in Mathematics 227:1047–1077."
)
GAUSSIAN_PROCESS = (
    "Gao T, Kovalsky S, Boyer D, Daubechies I (2019). Gaussian process landmarking for "
    "three-dimensional geometric morphometrics. SIAM Journal on Mathematics of Data Science "
    "1:237–267."
)
DIFFUSION_MAPS = (
    "Coifman R, Lafon S (2006). Diffusion maps. Applied and Computational Harmonic Analysis "
    "21:5–30."
)
SEMIGROUP = (
    "Shan S, Daubechies I (2022). Diffusion maps: using the semigroup property for parameter "
    "tuning. arXiv:2203.02867."
)
HORIZONTAL_DIFFUSION = (
    "Gao T (2021). The diffusion geometry of fibre bundles: horizontal diffusion maps. Applied and "
    "Computational Harmonic Analysis 50:147–215."
)
HYPOELLIPTIC = (
    "Gao T (2015). Hypoelliptic diffusion maps and their applications in automated geometric "
    "morphometrics. Duke University."
)
EYES_ON_THE_PRIZE = (
    "Ravier R (2018). Eyes on the Prize: improved biological surface registration via forward "
    "propagation. arXiv:1812.10592."
)
ARIADNE = (
    "Shan S, Kovalsky S, Winchester J, Boyer D, Daubechies I (2019). ariaDNE: a robustly "
    "implemented algorithm for Dirichlet energy of the normal. Methods in Ecology and Evolution "
    "10:541–552."
)
