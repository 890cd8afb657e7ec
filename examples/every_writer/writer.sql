-- The SQL writer. The column's default gives each row its ID, and psql repeats the statement.
INSERT INTO orders (writer) SELECT 'sql' FROM generate_series(1, 200) \watch 0.01
