  -- PL/pgSQL takes a snapshot for each expression of a volatile function, which is much of its cost. So
  -- the one with the work is marked stable. Its argument keeps the whole call volatile.
  EXECUTE format('CREATE OR REPLACE FUNCTION %s(word bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS %L',
    format(own, 'word_to_id'),
    format($body$BEGIN RETURN CASE WHEN {is_usable} THEN {id} ELSE %s() END; END$body$, format(own, 'open_tick')));
  EXECUTE format('CREATE OR REPLACE FUNCTION %s() RETURNS bigint LANGUAGE sql RETURN %s(nextval(%L))',
    format(own, 'next_id'), format(own, 'word_to_id'), states[1]);
