"""What reading and writing share: formats, paths, object storage and temporary files."""
