"""Step 4: `returns` parts refunds from sales, `matching` finds each one's sale, and `netting` amends that basket."""
