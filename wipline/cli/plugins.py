"""`wipline plugins`."""

from wipline.plugins.registry import Plugins


def list_plugins() -> bool:
    """Answers whether all of them loaded."""
    loadings = Plugins().loadings
    for loading in loadings:
        print(f"{loading.name} ({loading.package})")
        for family, kinds in loading.kinds.items():
            print(f"  {family}: {', '.join(kinds)}")
        if loading.problem:
            print(f"  did not load: {loading.problem}")
    return not any(loading.problem for loading in loadings)
