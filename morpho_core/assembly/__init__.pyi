from .assembling import assemble_fragments as assemble_fragments
from .result import Assembly as Assembly
