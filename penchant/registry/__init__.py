"""Where the bytes of published models live: local files, and Redis between hosts."""
