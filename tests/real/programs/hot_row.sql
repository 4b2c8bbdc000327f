-- Every client sells the same item, and dawdles while it holds the row.
BEGIN;
UPDATE stock SET sold = sold + 1 WHERE item = 1;
SELECT pg_sleep(0.005);
COMMIT;
