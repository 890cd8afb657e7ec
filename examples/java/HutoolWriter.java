import cn.hutool.core.lang.Snowflake;
import cn.hutool.core.util.IdUtil;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Stream;

/**
 * The Java writer of examples/every_writer. Its IDs are Hutool's, on the node that `tickflake run`
 * lends it. With --derive-node, Hutool works a node out for itself, which is how IDs come to repeat.
 */
public final class HutoolWriter {
    private static final String INSERT = "INSERT INTO orders SELECT unnest(?), 'java'";

    private HutoolWriter() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        Snowflake ids = List.of(args).contains("--derive-node") ? IdUtil.getSnowflake() : onLentNode();
        Path log = Files.createTempFile(Path.of(System.getenv("LOGS")), "java.", "");
        while (true) {
            try {
                write(ids, log);
            } catch (SQLException databaseIsDown) {
                Thread.sleep(100);
            }
        }
    }

    private static Snowflake onLentNode() {
        return IdUtil.getSnowflake(
                Long.parseLong(System.getenv("TICKFLAKE_WORKER")),
                Long.parseLong(System.getenv("TICKFLAKE_DATACENTER")));
    }

    private static void write(Snowflake ids, Path log)
            throws IOException, InterruptedException, SQLException {
        try (Connection database = DriverManager.getConnection(System.getenv("JDBC_URL"));
                PreparedStatement insert = database.prepareStatement(INSERT)) {
            while (true) {
                List<Long> batch = Stream.generate(ids::nextId).limit(100).toList();
                Files.write(log, batch.stream().map(String::valueOf).toList(), StandardOpenOption.APPEND);
                insert.setArray(1, database.createArrayOf("bigint", batch.toArray()));
                insert.executeUpdate();
                Thread.sleep(10);
            }
        }
    }
}
