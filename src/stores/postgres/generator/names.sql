  -- The full name of one of the generator's functions is format(own, SUFFIX).
  own := replace(format('%I."%s_', home, replace(prefix, '"', '""')), '%', '%%') || '%s"';
  IF to_regprocedure(format(own, 'settings') || '()') IS NOT NULL THEN
    EXECUTE format('SELECT %s()', format(own, 'settings')) INTO installed;
    IF installed !~ '^tickflake [12] ' THEN
      RAISE 'tickflake: % is from a newer release; use that release''s script', format(own, 'next_id');
    END IF;
    installed := substr(installed, length('tickflake 1 ') + 1);
  END IF;
  -- That of a sequence or the view is format(kept, SUFFIX). Those that are beside the functions stay there.
  kept := CASE WHEN coalesce(to_regclass(format(own, 'checkpoint')), to_regclass(format(own, 'state_0'))) IS NULL AND {may_use_own_schema}
    THEN '{own_schema}.generator_' || left(md5(own || coalesce(installed, settings)), 8) || '_%s' ELSE own END;
