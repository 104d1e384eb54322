"""The coder of the federated ICD-10 paper, as that paper describes it."""
