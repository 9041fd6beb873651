"""A few rows of the feature and trace tables, from Dally's row copy and indexes."""
