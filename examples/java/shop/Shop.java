package shop;

import com.baomidou.mybatisplus.core.toolkit.IdWorker;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/**
 * A Spring Boot application that inserts orders until it is stopped, with IDs from MyBatis-Plus. An order's
 * writer is its mapper's bean name, or IdWorker. Only LeasedNodeConfigurer knows of tickflake.
 */
@SpringBootApplication(proxyBeanMethods = false)
public class Shop {
    public static void main(String[] args) throws InterruptedException {
        Map<String, Orders> mappers = SpringApplication.run(Shop.class, args).getBeansOfType(Orders.class);
        while (true) {
            mappers.forEach((name, mapper) -> {
                mapper.insert(new Order(null, name));
                mapper.insert(new Order(IdWorker.getId(), "IdWorker"));
            });
            Thread.sleep(1);
        }
    }
}
