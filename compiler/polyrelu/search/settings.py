"""Every setting of the search, with its reason. None affects whether a bound is true."""
