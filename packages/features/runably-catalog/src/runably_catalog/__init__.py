"""Models' limits, abilities and prices for Runably, from models.dev."""

from runably_catalog._catalog import ModelsDevCatalog
from runably_catalog._errors import CatalogError

__all__ = ["CatalogError", "ModelsDevCatalog"]
