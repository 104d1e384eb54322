"""The guidelines of ICD-10-CM's chapters. Each function changes a `Claim`, and cites its guideline."""
