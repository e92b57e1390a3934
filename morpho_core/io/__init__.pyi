from .opening import Imported as Imported
from .opening import read_files as read_files
from .opening import read_landmarks as read_landmarks
from .opening import read_table as read_table
from .templates import Template as Template
from .templates import built_in_template as built_in_template
from .templates import read_template as read_template
from .templates import write_template as write_template
