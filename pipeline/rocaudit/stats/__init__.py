"""Statistical formulas over arrays of counts. An undefined value is NaN."""
