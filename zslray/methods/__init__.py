"""The methods, and the contracts that they keep."""
