"""The papers that the linear models follow."""

COLLYER_2015 = (
    "Collyer ML, Sekora DJ, Adams DC (2015). A method for analysis of phenotypic change for "
    "phenotypes described by high-dimensional data. Heredity 115:357-365."
)
ADAMS_2009 = (
    "Adams DC, Collyer ML (2009). A general framework for the analysis of phenotypic trajectories "
    "in evolutionary studies. Evolution 63:1143-1154."
)
DRAKE_2008 = (
    "Drake AG, Klingenberg CP (2008). The pace of morphological change: historical transformation "
    "of skull shape in St Bernard dogs. Proceedings of the Royal Society B 275:71-76."
)
MITTEROECKER_2004 = (
    "Mitteroecker P, Gunz P, Bernhard M, Schaefer K, Bookstein FL (2004). Comparison of cranial "
    "ontogenetic trajectories among great apes and humans. Journal of Human Evolution 46:679-698."
)
FOOTE_1993 = (
    "Foote M (1993). Contributions of individual taxa to overall morphological disparity. "
    "Paleobiology 19:403-419."
)
