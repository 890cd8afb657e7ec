package shop;

import com.baomidou.mybatisplus.spring.MybatisSqlSessionFactoryBean;
import javax.sql.DataSource;
import org.apache.ibatis.session.SqlSessionFactory;
import org.mybatis.spring.SqlSessionTemplate;
import org.mybatis.spring.mapper.MapperFactoryBean;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;

/** The Spring profiles under which the tests start Shop. With no profile, MyBatis-Plus configures itself. */
final class Setups {
    private Setups() {}

    private static DataSource createDataSource() {
        return DataSourceBuilder.create().url(System.getenv("JDBC_URL")).build();
    }

    private static MybatisSqlSessionFactoryBean createFactoryBean(DataSource dataSource) {
        var factoryBean = new MybatisSqlSessionFactoryBean();
        factoryBean.setDataSource(dataSource);
        return factoryBean;
    }

    @Profile("own-factory")
    @Configuration(proxyBeanMethods = false)
    static class OwnFactory {
        @Bean
        static DataSource dataSource() {
            return createDataSource();
        }

        @Bean
        static SqlSessionFactory sqlSessionFactory(DataSource dataSource) throws Exception {
            return createFactoryBean(dataSource).getObject();
        }

        /** Has the factory and the mapper created before ordinary post-processors are registered. */
        @Bean
        static BeanPostProcessor mapperDependentPostProcessor(Orders orders) {
            return new BeanPostProcessor() {};
        }
    }

    /** The first factory comes from a FactoryBean, and the second is not a bean at all. */
    @Profile("two-data-sources")
    @Configuration(proxyBeanMethods = false)
    static class TwoDataSources {
        @Bean
        DataSource firstDataSource() {
            return createDataSource();
        }

        @Bean
        DataSource secondDataSource() {
            return createDataSource();
        }

        @Bean
        MybatisSqlSessionFactoryBean firstFactory(@Qualifier("firstDataSource") DataSource dataSource) {
            return createFactoryBean(dataSource);
        }

        @Bean
        SqlSessionTemplate secondTemplate(@Qualifier("secondDataSource") DataSource dataSource) throws Exception {
            return new SqlSessionTemplate(createFactoryBean(dataSource).getObject());
        }

        @Bean
        MapperFactoryBean<Orders> firstOrders(SqlSessionFactory factory) {
            var mapper = new MapperFactoryBean<>(Orders.class);
            mapper.setSqlSessionFactory(factory);
            return mapper;
        }

        @Bean
        MapperFactoryBean<Orders> secondOrders(SqlSessionTemplate template) {
            var mapper = new MapperFactoryBean<>(Orders.class);
            mapper.setSqlSessionTemplate(template);
            return mapper;
        }
    }

    /** Removes LeasedNodeConfigurer, so that MyBatis-Plus derives its own node. */
    @Profile("derived-node")
    @Configuration(proxyBeanMethods = false)
    static class DerivedNode {
        @Bean
        static BeanFactoryPostProcessor configurerRemover() {
            return beans -> ((BeanDefinitionRegistry) beans).removeBeanDefinition("leasedNodeConfigurer");
        }
    }
}
