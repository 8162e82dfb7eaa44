"""From stored data to a rating model that has tuned itself. `fitting` is the way in."""
