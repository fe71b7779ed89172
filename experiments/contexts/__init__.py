"""The best arm for this case: segments and features, against learners that lack them."""
