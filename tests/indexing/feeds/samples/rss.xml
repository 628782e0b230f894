<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:shop="http://base.google.com/ns/1.0">
<channel><title>A shop</title>
<item>
  <shop:id>00123</shop:id>
  <title>Plain title</title>
  <shop:title><![CDATA[Café & co]]></shop:title>
  <description>Soft <b>cotton</b> tee</description>
  <shop:price>19.99 EUR</shop:price>
  <shop:shipping><shop:price>4.99 EUR</shop:price></shop:shipping>
  <shop:image_link>https://cdn.example/tee.jpg</shop:image_link>
  <shop:additional_image_link>https://cdn.example/a.jpg</shop:additional_image_link>
  <shop:additional_image_link>https://cdn.example/b.jpg</shop:additional_image_link>
  <shop:age_group>kids</shop:age_group>
</item>
<item><shop:id>2</shop:id><title>Lamp</title><shop:availability>out_of_stock</shop:availability></item>
</channel>
</rss>
