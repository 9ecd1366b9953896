"""`GraphBuilder`, and the operators' signatures."""
