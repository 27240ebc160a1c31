-- One PostgreSQL database is one Teradata system. Values in `definition`, `value` and `entry` are Lua source text.
CREATE SCHEMA td;

CREATE SEQUENCE td.ids START 1000;
CREATE TABLE td.objects (id bigint PRIMARY KEY, key text, session bigint, definition text);
CREATE UNIQUE INDEX e3803_objects ON td.objects (key, session);

CREATE TABLE td.settings (name text PRIMARY KEY, value text);
CREATE TABLE td.log (id serial, kind text, entry text);
CREATE TABLE td.faults (id serial, definition text, matches int DEFAULT 0, hits int DEFAULT 0, released bool DEFAULT false);

-- Raises a Teradata error. The SQLSTATE carries the code.
CREATE FUNCTION td.refuse(code int, refused bool) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF refused THEN RAISE EXCEPTION USING ERRCODE = 'T' || code; END IF;
  RETURN true;
END $$;

CREATE FUNCTION td.digest(keys text[]) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN md5(keys::text);
END $$;

CREATE FUNCTION td.number(value text) RETURNS numeric IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF value ~ '^ *[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? *$' THEN RETURN value::numeric; END IF;
  PERFORM td.refuse(3535, btrim(value) <> '');
  RETURN 0;
END $$;

CREATE FUNCTION td.byteint(value smallint) RETURNS smallint IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF value NOT BETWEEN -128 AND 127 THEN PERFORM td.refuse(2616, true); END IF;
  RETURN value;
END $$;

-- A floating NUMBER keeps 40 digits, between 1E-130 and 1E126.
CREATE FUNCTION td.floating(value numeric) RETURNS numeric IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF abs(value) >= 1e126 THEN PERFORM td.refuse(2616, true); END IF;
  IF abs(value) < 1e-130 THEN RETURN 0; END IF;
  IF length(value::text) <= 40 THEN RETURN trim_scale(value); END IF;
  RETURN trim_scale(round(value, 39 - floor(log(abs(value)))::int));
END $$;

CREATE FUNCTION td.fit(value text, size int, ansi bool) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF length(value) <= size THEN RETURN value; END IF;
  PERFORM td.refuse(3996, ansi AND length(rtrim(value)) > size);
  RETURN left(value, size);
END $$;

CREATE FUNCTION td.fit(value bytea, size int, ansi bool, pad bool) RETURNS bytea IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF length(value) > size THEN PERFORM td.refuse(3996, ansi AND btrim(substr(value, size + 1), '\x00') <> ''); END IF;
  IF pad AND length(value) < size THEN RETURN value || decode(repeat('00', size - length(value)), 'hex'); END IF;
  RETURN substr(value, 1, size);
END $$;

-- U+10FFFF stands for NUL, which PostgreSQL cannot store. 0x1A is the error character, and never translates.
CREATE FUNCTION td.latin(value text, substitute bool) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql AS $$
DECLARE
  foreign_character constant text := '[^\u0001-\u0019\u001B-\u00FF€ŒœŠšŽžŸ\U0010FFFF]';
BEGIN
  IF value !~ foreign_character THEN RETURN value; END IF;
  PERFORM td.refuse(6706, NOT substitute);
  RETURN regexp_replace(value, foreign_character, chr(26), 'g');
END $$;

CREATE FUNCTION td.json(value text) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  RETURN value::json::text;
EXCEPTION WHEN invalid_text_representation THEN
  PERFORM td.refuse(7548, true);
END $$;

CREATE FUNCTION td.date(value text, code int) RETURNS date IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF value !~ '^\d{4}-\d\d-\d\d$' THEN PERFORM td.refuse(code, true); END IF;
  IF value < '0001' OR substr(value, 6, 2) NOT BETWEEN '01' AND '12' OR right(value, 2) NOT BETWEEN '01' AND '28' THEN
    BEGIN
      RETURN value::date;
    EXCEPTION WHEN datetime_field_overflow THEN
      PERFORM td.refuse(code, true);
    END;
  END IF;
  RETURN value::date;
END $$;

-- Checks 'hh:mi:ss[.f][+hh:mi]' and gives it `digits` fraction digits. `extra` is the switch extra_fraction.
CREATE FUNCTION td.time(value text, digits int, zoned bool, extra text, code int) RETURNS text
IMMUTABLE STRICT LANGUAGE plpgsql AS $$
DECLARE
  zone text := CASE WHEN zoned AND value ~ '[-+]\d\d:[0-5]\d$' THEN right(value, 6) ELSE '' END;
  fraction text := substr(left(value, length(value) - length(zone)), 10);
BEGIN
  IF left(value, length(value) - length(zone)) !~ '^(?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|6[01])(?:\.\d+)?$'
    OR (zone LIKE '+%' AND zone > '+14:00') OR (zone LIKE '-%' AND zone > '-12:59') THEN
    PERFORM td.refuse(code, true);
  END IF;
  IF length(fraction) > digits THEN
    PERFORM td.refuse(5404, extra = 'error' OR (extra = 'zeros' AND length(rtrim(fraction, '0')) > digits));
  END IF;
  RETURN left(value, 8) || CASE WHEN digits > 0 THEN '.' || rpad(fraction, digits, '0') ELSE '' END
    || CASE WHEN zoned AND zone = '' THEN '+00:00' ELSE zone END;
END $$;

CREATE FUNCTION td.timestamp(value text, digits int, zoned bool, extra text) RETURNS text
IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF substr(value, 11, 1) <> ' ' OR td.date(left(value, 10), 6760) IS NULL THEN PERFORM td.refuse(6760, true); END IF;
  RETURN left(value, 11) || td.time(substr(value, 12), digits, zoned, extra, 6760);
END $$;

-- Moves a zoned timestamp to UTC and drops the offset. Seconds are left alone, so a leap second survives.
CREATE FUNCTION td.utc(value text) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS $$
  SELECT to_char(left(value, 16)::timestamp - right(value, 6)::interval, 'YYYY-MM-DD HH24:MI')
    || left(substr(value, 17), -6)
$$;

-- Adds to a timestamp, keeping its number of fraction digits and its offset.
CREATE FUNCTION td.shift(value text, amount interval) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS $$
  SELECT left(to_char(left(clock, 16)::timestamp + substr(clock, 18)::float8 * interval '1 second' + amount,
    'YYYY-MM-DD HH24:MI:SS.US'), length(clock)) || substr(value, length(clock) + 1)
  FROM regexp_replace(value, '[-+]\d\d:\d\d$', '') AS clock
$$;

-- An interval's text as months or seconds; `units` has the size of each field.
CREATE FUNCTION td.interval_value(value text, units int[]) RETURNS numeric IMMUTABLE STRICT LANGUAGE plpgsql AS $$
DECLARE
  fields text[] := regexp_split_to_array(ltrim(value, ' +-'), '[-: ]');
  total numeric := 0;
BEGIN
  PERFORM td.refuse(5407, value !~ '^ *[-+]?\d+(?:[-: ]\d\d?)*(?:\.\d+)?$' OR cardinality(fields) <> cardinality(units));
  FOR i IN 1..cardinality(units) LOOP
    PERFORM td.refuse(7453, fields[i]::numeric * units[i] >= units[i - 1]);
    total := total + fields[i]::numeric * units[i];
  END LOOP;
  RETURN CASE WHEN ltrim(value) LIKE '-%' THEN -total ELSE total END;
END $$;

CREATE FUNCTION td.interval_text(value numeric, units int[], digits int, scale int) RETURNS text
IMMUTABLE STRICT LANGUAGE plpgsql AS $$
DECLARE
  result text := div(abs(value), units[1]);
BEGIN
  PERFORM td.refuse(7453, length(result) > digits);
  FOR i IN 2..cardinality(units) LOOP
    result := result || CASE units[i - 1] WHEN 12 THEN '-' WHEN 86400 THEN ' ' ELSE ':' END
      || lpad(div(mod(abs(value), units[i - 1]), units[i])::text, 2, '0');
  END LOOP;
  RETURN CASE WHEN value < 0 THEN '-' ELSE '' END || result || substr(trunc(mod(abs(value), 1), scale)::text, 2);
END $$;

CREATE FUNCTION td.period_bound(value text, side int) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql AS $$
DECLARE
  bounds text[] := regexp_match(value, '^\(''?([^'',]+)''?, *''?([^'',]+)''?\)$');
BEGIN
  PERFORM td.refuse(5407, bounds IS NULL);
  RETURN bounds[side];
END $$;
