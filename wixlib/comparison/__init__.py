"""The comparison of drawn features with raw columns: arms, plan, statistics and report."""
