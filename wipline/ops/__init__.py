"""Tools for whoever runs a server: backups and the doctor. They work with or without that server."""
