"""Every use of a library that goes beyond its public interface, in a module for each library.

Each use says why no public interface will do, and has a test in tests/internals that fails when the library
changes what it relies on. Run those first after an upgrade. Nothing here imports the rest of Wipline.
"""
