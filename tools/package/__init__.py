"""Makes the tarball and the wheel. `./dev package` runs main.py, and pip runs backend.py."""
