-- The benchmark table, for psql with -v rows=N. At 2,000,000 rows it is about 300 MB as CSV.

-- Scattered over 0..choices-1, and the same in every run. Each column has its own offset.
CREATE FUNCTION pg_temp.pick(n int, offset_by int, choices int) RETURNS int
LANGUAGE sql IMMUTABLE RETURN abs(hashint4(n + offset_by)::bigint) % choices;

CREATE TABLE orders (
    id          bigint,
    customer_id integer,
    quantity    smallint,
    price       numeric(15, 2),
    score       double precision,
    status      varchar(10),
    ship_date   date,
    created_at  timestamp(6),
    email       varchar(60),
    note        varchar(200)
);

INSERT INTO orders
SELECT n,
       pg_temp.pick(n, 0, 150000),
       pg_temp.pick(n, 1, 50) + 1,
       pg_temp.pick(n, 2, 10000000) * 0.01,
       pg_temp.pick(n, 3, 1000000)::double precision / 7919,
       split_part('open paid shipped returned', ' ', pg_temp.pick(n, 4, 4) + 1),
       make_date(2020, 1, 1) + pg_temp.pick(n, 5, 2000),
       make_date(2024, 1, 1) + interval '1000321 microseconds' * n,
       format('user%s@example.com', pg_temp.pick(n, 6, 150000)),
       -- Every tenth is NULL; the others have 20 to 64 characters, and the longer ones go beyond ASCII.
       CASE WHEN n % 10 <> 0 THEN left(md5(n::text) || ' café crates, keep dry and upright', 20 + n % 45) END
FROM generate_series(1, :rows) AS n;

ALTER TABLE orders ADD PRIMARY KEY (id);
VACUUM (FREEZE, ANALYZE) orders;
