"""Tasks that move landmarks: sliding and retrodeformation."""
