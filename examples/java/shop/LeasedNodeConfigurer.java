package shop;

import com.baomidou.mybatisplus.core.incrementer.DefaultIdentifierGenerator;
import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import com.baomidou.mybatisplus.core.toolkit.IdWorker;
import java.util.Objects;
import org.apache.ibatis.session.SqlSessionFactory;
import org.mybatis.spring.support.SqlSessionDaoSupport;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.stereotype.Component;

/** Gives every SqlSessionFactory, and IdWorker, one generator on the node that `tickflake run` leased. */
@Component
public class LeasedNodeConfigurer implements BeanPostProcessor, PriorityOrdered {
    private static final IdentifierGenerator GENERATOR = new DefaultIdentifierGenerator(
            readVariable("TICKFLAKE_WORKER"), readVariable("TICKFLAKE_DATACENTER"));

    private static long readVariable(String name) {
        String message = name + " is not set: start this program with `tickflake run`";
        return Long.parseLong(Objects.requireNonNull(System.getenv(name), message));
    }

    private static void installGenerator(SqlSessionFactory factory) {
        GlobalConfigUtils.getGlobalConfig(factory.getConfiguration()).setIdentifierGenerator(GENERATOR);
        IdWorker.setIdentifierGenerator(GENERATOR); // Building a factory replaces IdWorker's generator.
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof SqlSessionFactory factory) {
            installGenerator(factory);
        } else if (bean instanceof SqlSessionDaoSupport mapper) { // Its factory may not be a bean.
            installGenerator(mapper.getSqlSessionFactory());
        }
        return bean;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE; // Other post-processors can depend on mappers.
    }
}
