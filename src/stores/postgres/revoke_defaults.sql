    -- Default privileges may have opened what was just made to an anonymous role.
    FOR command IN
      SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', c.oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
      FROM pg_class AS c, aclexplode(relacl) WHERE c.oid = ANY (made) AND grantee <> relowner
    LOOP
      EXECUTE command;
    END LOOP;
