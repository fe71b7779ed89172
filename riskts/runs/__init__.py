"""One run of one policy, a study of many, and the arrays that they fill."""
