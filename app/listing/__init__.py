"""From a request for a list to its answer: the controls, the plan, the cursor."""
