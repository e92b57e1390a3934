"""Input size limits. Each is several times the largest real data set."""

MAX_SPECIMENS = 100_000
MAX_LANDMARKS = 100_000
MAX_POINTS = 50_000_000
MAX_FACES = 100_000_000
MAX_VERTICES = 100_000_000
MAX_FILES = 100_000

GIGABYTE = 10**9
MAX_TEXT_BYTES = 2 * GIGABYTE
MAX_MESH_BYTES = 8 * GIGABYTE
MAX_ARCHIVE_BYTES = 50 * GIGABYTE

# Slicer's JSON, the most verbose format, compresses about 15 times. Small archives are exempt.
MAX_COMPRESSION_RATIO = 200
UNCHECKED_ARCHIVE_BYTES = 20_000_000
