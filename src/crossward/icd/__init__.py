"""Code systems: ICD-10-CM, and any table of codes and descriptions."""
