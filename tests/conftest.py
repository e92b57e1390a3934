import os
import shutil
import sys

from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Without a display or Xvfb, Qt would abort the whole run.
if sys.platform == "linux" and not os.environ.get("DISPLAY") and not shutil.which("Xvfb"):
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
