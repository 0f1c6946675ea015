"""Ways into a graph and out of it. Each importer depends on common/, and on no other."""
