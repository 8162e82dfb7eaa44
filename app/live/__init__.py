"""What one API process keeps in memory, and how it stays as fresh as the database."""
