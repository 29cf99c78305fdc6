"""Alerts that the baskets give. docs/alerts.md has the method.

The `detector` takes the batches in order, and `order` says which baskets are news. `shares` watches products and
bundles: it chooses them by `popularity`, learns what is `usual`, and has `judging` weigh each basket. `rhythms` watches
stores and tills, and `arrivals` the deliveries as a whole. `causes` makes one alert of the `findings` that go together.

It is no `Analysis`: it reads each basket once, and neither a search nor a rebuild has any effect on it.
"""
