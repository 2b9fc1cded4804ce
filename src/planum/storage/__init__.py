"""What planum keeps on disk: models, the names in them, migrations and output folders."""
