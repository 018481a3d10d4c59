"""The board's pages. Each is a function that reads what its template shows."""
