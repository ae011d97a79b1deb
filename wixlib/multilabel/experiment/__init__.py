"""The experiment: impute within each fold, cross-validate each grid, blend, and score on test rows."""
