DECLARE
  word bigint;
  tick bigint;
  checkpoint_ms bigint;
  is_lost boolean;
  now_ms bigint;
  rest_ms bigint;
  waited_ms bigint := 0;
BEGIN{check_key}
  LOOP
    -- This block ends with an error, which frees the lock at once. What setval did stays.
    BEGIN
      IF NOT pg_try_advisory_xact_lock({lock_class}, %3$L::regclass::int) THEN
        PERFORM pg_advisory_xact_lock({lock_class}, %3$L::regclass::int);
      END IF;
      -- The clock is read after the word, so a word that is ahead of it means that the clock went back.
      word := nextval({state});
      tick := {tick};
      checkpoint_ms := pg_sequence_last_value(%3$L);
      -- The seal holds only while the server that made it runs. A setval breaks it too, even a dump's
      -- with the same value, by clearing log_cnt. Reading that is slow, so it is left to words that are a second old.
      is_lost := (pg_sequence_last_value(%4$L) = {seal} AND NOT {is_set_back}) IS NOT TRUE OR checkpoint_ms IS NULL;
      IF NOT is_lost AND (tick - (word >> {count_bits})) * {tick_length_ms} >= 1000 THEN
        SELECT log_cnt = 0 INTO is_lost FROM %4$s;
      END IF;

      IF is_lost OR tick >= {end_tick} OR {tick_ms} >= checkpoint_ms + 1000 OR word & {parked_bit} <> 0 THEN
        IF tick >= {end_tick} THEN
          RAISE SQLSTATE '2200H' USING MESSAGE = concat('tickflake: the layout has expired: its time ran out at ',
            to_timestamp({expiry_ms} / 1000), ', and the clock reads ', clock_timestamp());
        END IF;
        -- Checking once a second is enough, because a pool that is made again grants nothing for longer
        -- than that. An old snapshot still shows a trigger that has been dropped or disabled, but xmax
        -- then names the transaction that did it. The sum widens xmax to 64 bits.
        IF NOT EXISTS (
          SELECT FROM pg_trigger WHERE tgrelid = to_regclass(%5$L) AND tgname = %6$L AND tgfoid = to_regproc(%7$L) AND tgenabled IN ('O', 'A')
            AND CASE WHEN xmax = '0' THEN true ELSE (
              SELECT pg_xact_status((near + ((xmax::text::bigint - near) << 32 >> 32))::text::xid8) IS DISTINCT FROM 'committed'
              FROM CAST(pg_snapshot_xmax(pg_current_snapshot())::text AS bigint) AS near) END
        ) THEN
          RAISE SQLSTATE '55000' USING MESSAGE = concat('tickflake: the trigger on ', %5$L,
            ' that reserves node {node} is gone or disabled, so a client could lease that node; run the installation script again');
        END IF;

        -- Every ID has a time from before the checkpoint plus one second. But if state was lost, the
        -- checkpoint may be old, and the clock up to a second behind.
        IF is_lost THEN
          checkpoint_ms := setval(%3$L, greatest(checkpoint_ms, {now_ms} + 1, {epoch_ms}) + 1000);
          {park}
          PERFORM setval(%4$L, {seal} - 1), nextval(%4$L);
        ELSIF {tick_ms} >= checkpoint_ms + 1000 THEN
          checkpoint_ms := setval(%3$L, {tick_ms});
        END IF;
      END IF;

      -- Other sessions may still call nextval before this setval, each about once. The gap leaves room
      -- for that, so setval never lowers the word. After a quiet tick, the count starts at a scattered number.
      IF {tick_ms} >= checkpoint_ms AND word + {gap} <= tick << {count_bits} THEN{open_other_states}
        word := setval({state}, (tick << {count_bits}){spread});
      END IF;
      RAISE SQLSTATE 'TF000';
    EXCEPTION WHEN SQLSTATE 'TF000' THEN
    END;
    IF word >> {used_bits} = tick << {spare_bits} AND {tick_ms} >= checkpoint_ms THEN
      RETURN {id};
    END IF;

    now_ms := {now_ms};
    rest_ms := greatest(checkpoint_ms, (word >> {count_bits}) * {tick_length_ms} + {epoch_ms}) - now_ms;
    IF rest_ms > 0 AND rest_ms + waited_ms > {max_wait_ms} THEN
      RAISE SQLSTATE '55000' USING MESSAGE = concat('tickflake: the clock went back, node {node} was leased beyond the present, or a script has raised ', %3$L, ': the clock reads ',
        clock_timestamp(), ' and IDs resume ', rest_ms, ' ms later, but a call waits for at most {max_wait_ms} ms');
    ELSIF waited_ms > {max_wait_ms} + {tick_length_ms} THEN
      RAISE SQLSTATE '55000' USING MESSAGE = concat('tickflake: every tick has been full for ', waited_ms,
        ' ms; the clock has stopped, or the layout needs more sequence bits');
    END IF;
    rest_ms := least(greatest(rest_ms, {tick_ms} + {tick_length_ms} - now_ms), 100);
    waited_ms := waited_ms + greatest(rest_ms, 1);
    IF rest_ms > 1 THEN
      PERFORM pg_sleep((rest_ms - 1) / 1000.0);
    ELSE
      -- pg_sleep would miss the start of a short tick.
      FOR turn IN 1..5000 LOOP
        EXIT WHEN {tick} <> tick;
      END LOOP;
    END IF;
  END LOOP;
END
