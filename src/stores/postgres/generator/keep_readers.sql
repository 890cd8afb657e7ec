DECLARE
  settings regproc := to_regproc(concat(quote_ident({schema}) || '.', quote_ident({prefix} || '_settings')));
  layout text;
BEGIN
  IF settings IS NOT NULL THEN
    EXECUTE format('SELECT substring(%s() FROM %L)', settings, ' layout=([^ ]+)') INTO layout;
    IF layout <> '{layout}' THEN
      RAISE 'tickflake: this database issues IDs of the layout %, and these functions would misread them as {layout}', layout
        USING HINT = 'Give that layout with --layout, or give these functions another --name.';
    END IF;
  END IF;
{readers}END
