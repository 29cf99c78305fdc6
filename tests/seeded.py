"""Hypothesis settings under which a test's verdict depends on neither luck nor the machine's speed."""

from hypothesis import HealthCheck, settings


def seeded(examples, *suppressed):
    checks = [HealthCheck.too_slow, *suppressed]
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None, suppress_health_check=checks)
