  EXECUTE format('CREATE OR REPLACE FUNCTION %s(key bigint) RETURNS bigint LANGUAGE plpgsql AS %L',
    format(own, 'next_id'),
    format($body$
DECLARE
  word bigint := nextval({state});
BEGIN
  RETURN CASE WHEN {is_usable} AND key >= 0 THEN {id} ELSE %2$s(key) END;
END
$body$, states::text, format(own, 'open_tick')));
