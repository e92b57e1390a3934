"""Papers that the methods paragraphs cite."""

NEESER = (
    "Neeser R, Ackermann RR, Gain J (2009). Comparing the accuracy and precision of three "
    "techniques used for estimating missing landmarks when reconstructing fossil hominin crania. "
    "American Journal of Physical Anthropology 140:1–18. doi:10.1002/ajpa.21023"
)
BOOKSTEIN = (
    "Bookstein FL (1991). Morphometric tools for landmark data: geometry and biology. "
    "New York: Cambridge University Press."
)
