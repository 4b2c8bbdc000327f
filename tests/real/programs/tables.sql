CREATE TABLE stock AS SELECT 1 AS item, 0 AS sold;
CREATE TABLE orders (item int);
