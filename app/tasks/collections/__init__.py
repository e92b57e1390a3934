"""Tasks on a whole collection: diffusion, the template and what builds on it."""
