"""How a project differs from its template, and those differences as entries of a house file."""
