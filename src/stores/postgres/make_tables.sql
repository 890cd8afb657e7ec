  -- Find the pools' table, or make it.
  PERFORM {lock_creation};
  DECLARE
    schemas text[] := {schemas};
    made regclass[];
    command text;
  BEGIN
    IF pools_schema IS NULL AND cardinality(schemas) > 1 THEN
      RAISE SQLSTATE '3F000' USING MESSAGE = format('tickflake: the schemas %s each have pools', array_to_string(schemas, ', ')),
        HINT = 'Name one, with ?schema=NAME in a URL or with --pools-table SCHEMA.NAME.';
    END IF;
    pools_schema := coalesce(schemas[1], pools_schema, CASE WHEN {may_use_own_schema} THEN '{own_schema}' END, current_schema());
    IF pools_schema IS NULL THEN
      RAISE SQLSTATE '3F000' USING MESSAGE = 'tickflake: the search_path has no schema that this user may use';
    ELSIF pools_schema = '{own_schema}' AND to_regnamespace('{own_schema}') IS NULL THEN
      CREATE SCHEMA {own_schema};
    END IF;

    -- tickflake pools, format 1
    pools := format('%I.%I', pools_schema, pools_name);
    token := format('%I.%I', pools_schema, pools_name || '{token_suffix}');
    IF to_regclass(pools) IS NULL THEN
      EXECUTE format('CREATE TABLE %s (pool text COLLATE "C", name text COLLATE "C", value text NOT NULL, PRIMARY KEY (pool, name))', pools);
      made := made || pools::regclass;
    END IF;
    IF to_regclass(token) IS NULL THEN
      EXECUTE format('CREATE UNLOGGED TABLE %s (single boolean PRIMARY KEY DEFAULT true CHECK (single), token uuid NOT NULL DEFAULT gen_random_uuid())', token);
      made := made || token::regclass;
    END IF;
{revoke_defaults}  END;
