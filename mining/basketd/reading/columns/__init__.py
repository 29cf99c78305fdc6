"""The second step of reading: from a table's columns to the lines of sales. Start at layouts.py.

layouts.py      tells the layout, and hands the table to item_lines.py, wide.py or its own reader of item cells
roles.py        the names that tills give their columns
choosing/       which column is which
rows/           which rows are sales
values/         what a column's cells mean
sale_lines.py   what every layout comes down to
baskets/        from those lines to a Delivery
"""
