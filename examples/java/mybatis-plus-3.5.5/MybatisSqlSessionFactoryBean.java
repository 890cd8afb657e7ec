package com.baomidou.mybatisplus.spring;

/** The class under its current name, so that the same application compiles against 3.5.5. */
public class MybatisSqlSessionFactoryBean
        extends com.baomidou.mybatisplus.extension.spring.MybatisSqlSessionFactoryBean {}
