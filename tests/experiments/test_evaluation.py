def test_evaluation(run_quickly):
    output = run_quickly("evaluation")
    assert output.table("by_case", levels=3).shape == (1, 3)
    flights = output.table("flights", levels=2).loc["mean"]
    # Delays have a standard deviation under 60 minutes.
    errors = 60 / flights.effective_rows**0.5
    assert ((flights.estimate - flights.truth).abs() < 4 * errors).all()
