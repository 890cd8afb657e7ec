package shop;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.annotation.TableName;

@TableName("orders")
public class Order {
    @TableId(type = IdType.ASSIGN_ID)
    private Long id;

    private String writer;

    /** MyBatis-Plus assigns an ID on insert if {@code id} is null. */
    public Order(Long id, String writer) {
        this.id = id;
        this.writer = writer;
    }
}
